import pytest
from break_validity import EDITS, ROOT, SOURCE


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_each_breaking_edit_still_fits_the_source(edit):
    source = (SOURCE / edit.file).read_text("utf-8")
    assert edit.old in source
    compile(source.replace(edit.old, edit.new, 1), edit.file, "exec")
    assert edit.test in (ROOT / "tests" / edit.guard).read_text("utf-8")
