"""The examples that have a page to look at are also played in a browser: see tests/web."""

from tests.support.examples import paste, promised_output


def test_the_learning_app_prints_what_its_readme_says(site):
    assert paste(site, "learning_app") == promised_output("learning_app")


def test_the_cup_prints_what_its_readme_says(site):
    assert paste(site, "cup", "--pause 0") == promised_output("cup")
