"""The public data sets from which make_tables.py builds the benchmark tables."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Spec:
    """One data set: where it comes from and what is predicted from what."""

    name: str
    task: str  # "regression", "binary", "multiclass", "linear" or "held_back"
    item: str  # package/item in Rdatasets
    target: str
    about: str
    credit: str
    features: str = ""  # space-separated; empty means every column not in `drop`
    drop: str = ""
    positive: object = None  # binary only: the label that becomes 1
    known_range: tuple[float, float] | None = None
    heavy_tailed: bool = False
    wide: bool = False
    max_rows: int = 20_000


DIAMONDS = Spec(
    "diamonds_price", "regression", "ggplot2/diamonds", "price",
    "Price of a diamond in US dollars.",
    "H. Wickham, ggplot2 (2016).",
)  # fmt: skip
RAND = Spec(
    "rand_medical_spend", "regression", "sampleSelection/RandHIE", "meddol",
    "Medical spending per person-year in US dollars; people recur across years.",
    "RAND Health Insurance Experiment; Deb and Trivedi (2002).",
    features="coins idp lpi fmde physlm disea hlthg hlthf hlthp linc lfam educdec xage "
    "female child black mhi xghindx",
    heavy_tailed=True,
)  # fmt: skip
FLIGHTS = Spec(
    "flight_delay", "regression", "nycflights13/flights", "arr_delay",
    "Arrival delay in minutes, from the timetable alone.",
    "US Bureau of Transportation Statistics; H. Wickham, nycflights13.",
    features="month day sched_dep_time sched_arr_time carrier origin dest distance",
    heavy_tailed=True,
)  # fmt: skip
WAGE = Spec(
    "cps_wage", "regression", "AER/CPS1988", "wage",
    "Weekly wage in US dollars.",
    "US Current Population Survey, March 1988; Bierens and Ginther (2001).",
    heavy_tailed=True,
)  # fmt: skip
HOTEL = Spec(
    "hotel_rate", "regression", "modeldata/hotel_rates", "avg_price_per_room",
    "Average nightly price of a hotel booking in euros.",
    "Antonio, de Almeida and Nunes (2019), Data in Brief 22.",
    drop="arrival_date assigned_room_type booking_changes",
)  # fmt: skip
CHECKS = Spec(
    "check_time", "regression", "modeldata/check_times", "check_time",
    "Seconds that CRAN takes to check an R package.",
    "CRAN; M. Kuhn, modeldata.",
    drop="package status", heavy_tailed=True,
)  # fmt: skip

SPECS = [
    DIAMONDS,
    RAND,
    FLIGHTS,
    WAGE,
    HOTEL,
    Spec(
        "delivery_time", "regression", "modeldata/deliveries",
        "time_to_delivery", "Minutes from a restaurant order to its delivery.",
        "M. Kuhn, modeldata; Kuhn and Johnson, Applied Machine Learning for Tabular "
        "Data.",
    ),
    Spec(
        "loan_interest", "regression", "openintro/loans_full_schema",
        "interest_rate", "Interest rate of a loan in percent, from the application.",
        "Lending Club; OpenIntro.",
        drop="emp_title state installment grade sub_grade loan_status balance "
        "paid_total paid_principal paid_interest paid_late_fees "
        "initial_listing_status disbursement_method",
    ),
    Spec(
        "movie_rating", "regression", "ggplot2movies/movies", "rating",
        "Mean user rating of a film, from 1 to 10.",
        "Internet Movie Database; H. Wickham, ggplot2movies.",
        features="year length budget votes mpaa Action Animation Comedy Drama "
        "Documentary Romance Short",
        known_range=(1, 10),
    ),
    Spec(
        "crash_death", "binary", "DAAG/nassCDS", "dead",
        "Whether a front-seat occupant died in a car crash.",
        "US NHTSA, NASS CDS 1997-2002; Meyer and Finney (2005).",
        features="dvcat airbag seatbelt frontal sex ageOFocc yearacc yearVeh occRole "
        "deploy",
        positive="dead",
    ),
    Spec(
        "loan_default", "binary", "modeldata/lending_club", "Class",
        "Whether a loan went bad.",
        "Lending Club; M. Kuhn, modeldata.",
        positive="bad",
    ),
    Spec(
        "employer_insurance", "binary", "Ecdat/HI", "whi",
        "Whether a married woman has health insurance through her own job.",
        "US Current Population Survey, March 1993; Olson (1998).",
        drop="wght", positive="yes",
    ),
    Spec(
        "diamonds_cut", "multiclass", "ggplot2/diamonds", "cut",
        "Cut grade of a diamond (5 classes).",
        DIAMONDS.credit, max_rows=10_000,
    ),
    replace(HOTEL, name="hotel_rate_wide", wide=True, max_rows=3000),
    replace(RAND, task="linear"),
    replace(WAGE, task="linear"),
    replace(
        FLIGHTS, task="linear",
        about="Arrival delay in minutes, as forecast at take-off.",
        features="dep_delay month sched_dep_time distance origin",
    ),
    Spec(
        "airport_temperature", "regression", "nycflights13/weather", "temp",
        "Hourly temperature in Fahrenheit at New York airports (gap filling).",
        "Iowa Environmental Mesonet; H. Wickham, nycflights13.",
        features="origin month day hour wind_dir wind_speed precip pressure visib",
    ),
    Spec(
        "net_financial_assets", "linear", "wooldridge/k401ksubs", "nettfa",
        "Net financial assets of a household in thousands of US dollars.",
        "US Survey of Income and Program Participation 1991; Abadie (2003).",
        features="e401k inc marr male age fsize pira",
    ),
    Spec(
        "storm_wind", "regression", "dplyr/storms", "wind",
        "Sustained wind of an Atlantic storm in knots; storms recur.",
        "NOAA HURDAT2; H. Wickham, dplyr.",
        features="year month day hour lat long pressure", max_rows=10_000,
    ),
    Spec(
        "earnings_1978", "regression", "causaldata/cps_mixtape", "re78",
        "A man's earnings in 1978 in US dollars, capped by the survey.",
        "US Current Population Survey; Dehejia and Wahba (1999).",
        drop="data_id treat", max_rows=10_000,
    ),
    Spec(
        "life_expectancy", "regression", "dslabs/gapminder", "life_expectancy",
        "Life expectancy of a country in a year.",
        "Gapminder; R. Irizarry, dslabs.",
        drop="country",
    ),
    Spec(
        "runs_batted_in", "regression", "plyr/baseball", "rbi",
        "A batter's runs batted in during a season.",
        "Lahman's Baseball Database; H. Wickham, plyr.",
        features="year g ab r h X2b X3b hr sb bb so", max_rows=10_000,
    ),
    CHECKS,
    replace(CHECKS, task="linear"),
    Spec(
        "yearly_income", "linear", "stevedata/gss_wages", "realrinc",
        "A respondent's yearly income in constant US dollars.",
        "NORC General Social Survey; S. Miller, stevedata.",
        features="year age prestg10 childs gender educcat",
    ),
]  # fmt: skip

# Regression tables that only report. Tune nothing on them, or their figures stop being honest.
SPECS += [
    Spec(name, "held_back", item, target, about, credit, features, max_rows=8000)
    for name, item, target, about, credit, features in [
        (
            "chemistry_score", "mlmRev/Chem97", "score", "A pupil's A-level score in chemistry.",
            "Yang, Fielding and Goldstein (2002).", "lea gender age gcsescore",
        ),
        (
            "doctor_visits", "COUNT/rwm5yr", "docvis", "Visits to a doctor in a year.",
            "German Health Reform Registry; Hilbe and Greene (2007).",
            "hospvis year edlevel age outwork female married kids hhninc educ self",
        ),
        (
            "food_share", "Ecdat/BudgetFood", "wfood", "Share of a household's spending on food.",
            "Delgado and Mora (1998).", "totexp age size town sex",
        ),
        (
            "graduate_earnings", "causaldata/scorecard", "earnings_med",
            "Median earnings of a US college's graduates.",
            "College Scorecard, through the Urban Institute's Education Data Portal.",
            "state_abbr pred_degree_awarded_ipeds year count_not_working count_working",
        ),
        (
            "house_sales", "ggplot2/txhousing", "sales", "Houses sold in a Texan city in a month.",
            "H. Wickham, ggplot2 (2016).", "city year month median listings inventory",
        ),
        (
            "rodent_weight", "ratdat/complete", "weight", "Weight of a trapped rodent in grams.",
            "Portal Project Teaching Database.",
            "month year species_id sex hindfoot_length plot_type",
        ),
    ]
]  # fmt: skip
