"""The examples that have a page to look at are also played in a browser: see tests/web."""

from tests.support.examples import Example


def test_the_learning_app_prints_what_its_readme_says(site):
    app = Example(site, "learning_app", "--clock", "2027-01-04T00:00:00Z")
    assert app.run("backend.py") == app.promised_output


def test_the_cup_prints_what_its_readme_says(site):
    cup = Example(site, "cup")
    assert cup.run("cup.py", "--pause", "0") == cup.promised_output
