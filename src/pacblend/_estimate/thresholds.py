from pacblend._metrics.tuning import THRESHOLD_METRICS as THRESHOLD_METRICS
