"""Reads what GoogleTest prints."""

import re

FILTER = "--gtest_filter="


def families_in(listing: str) -> dict[str, list[str]]:
    """Returns the full test names in each family, from the output of --gtest_list_tests."""
    families: dict[str, list[str]] = {}
    for family, body in re.findall(r"^(\S+)\.(?: +#.*)?\n((?:  .*\n)+)", listing, re.MULTILINE):
        families[family] = [f"{family}.{line.split()[0]}" for line in body.splitlines()]
    return families


def marked(mark: str, output: str) -> list[str]:
    return list(dict.fromkeys(re.findall(rf"\[ +{mark} +\] ([\w/]+\.[\w/.]+)", output)))


def failures_in(output: str) -> list[str]:
    """Returns the tests that failed, including one that crashed or hung."""
    fine = {*marked("OK", output), *marked("SKIPPED", output)} - set(marked("FAILED", output))
    return [test for test in marked("RUN", output) if test not in fine]


def narrowed(command: list[str], tests: list[str]) -> list[str]:
    return [FILTER + ":".join(tests) if tests and word.startswith(FILTER) else word for word in command]
