import re

from operator_list import INTRODUCTION, ROOT, cpu_entries


def test_the_list_of_operators_is_current():
    """The columns for opencl and tosa need a survey of all the tests, and so are not checked here."""
    introduction, *sections = (ROOT / "docs/operators.md").read_text().split("\n## ")
    listed = {
        section.split("\n")[0]: dict(re.findall(r"^\| `(\S+)` \| yes \| (\w+) \|", section, re.MULTILINE))
        for section in sections
    }
    assert (introduction, listed) == (INTRODUCTION, cpu_entries()), "run scripts/list-operators"
