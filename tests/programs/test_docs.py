"""Compiles the code in the README and the manual, and follows their links."""

import re
import subprocess
import unittest

from support import BUILD, ROOT, ProgramTest

MANUAL = sorted(ROOT.glob("docs/**/*.md"))
TUTORIALS = [page for page in MANUAL if page.parent.name == "tutorials"]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
# In the tables of these pages that have three columns, the code in one is statements.
COLUMNS = {"how-to.md": 1, "keras-and-pytorch.md": 2}


def snippets(page):
    """The code of a page, with the number of each piece's first line."""
    text = page.read_text()
    for block in re.finditer(r"^```cpp\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        yield text.count("\n", 0, block.start()) + 2, block[1]
    for number, line in enumerate(text.splitlines(), 1):
        if page.name in COLUMNS and line.startswith("| ") and line.count("|") == 4:
            pieces = re.findall("`(.*?)`", line.split("|")[1 + COLUMNS[page.name]])
            yield number, "{" + "".join(f"{piece};" for piece in pieces) + "}"


def anchors(page):
    titles = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


class Docs(ProgramTest):
    def test_the_code_compiles(self):
        source = f'#include "{ROOT}/tests/programs/docs_context.h"\n'
        for index, page in enumerate(page for page in PAGES if page not in TUTORIALS):
            pieces = [f'\n#line {line} "{page}"\n{code}' for line, code in snippets(page)]
            programs = [piece for piece in pieces if "int main(" in piece]
            # A piece sees what earlier ones on its page declare, and may declare it again.
            rest = [piece for piece in pieces if piece not in programs]
            source += "".join(piece.replace("main(", f"main_{index}(") for piece in programs)
            source += (
                f"\nint page_{index}() {{"
                + "{".join(rest)
                + "\n"
                + "}" * max(len(rest) - 1, 0)
                + "return 0; }\n"
            )
        (self.folder / "docs.cpp").write_text(source)
        compiler = re.search("CMAKE_CXX_COMPILER:.*=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
        includes = [f"-I{folder}" for folder in (ROOT / "include", *ROOT.glob("*/include"))]
        command = [compiler, "-std=c++20", "-fsyntax-only", *includes, self.folder / "docs.cpp"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_every_link_leads_somewhere(self):
        for page in PAGES:
            prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
            for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose):
                with self.subTest(page=page.name, link=f"{file}#{anchor}"):
                    target = page.parent / file if file else page
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors(target))

    def test_the_readme_lists_every_page(self):
        listed = set(re.findall(r"\]\((docs/[\w/-]+\.md)", PAGES[0].read_text()))
        self.assertEqual({ROOT / name for name in listed}, set(MANUAL))

    def test_each_tutorial_quotes_its_program(self):
        """test_tutorials.py runs the programs."""
        for page in TUTORIALS:
            program = "".join((ROOT / f"examples/tutorials/{page.stem}.cpp").read_text().split())
            for line, code in snippets(page):
                self.assertTrue("".join(code.split()) in program, f"{page}:{line}")

    def test_every_page_that_the_code_names_exists(self):
        for source in [*ROOT.glob("*/src/**/*.*"), *ROOT.glob("*/include/**/*.h")]:
            for name in re.findall(r"docs/[\w/-]+\.md", source.read_text()):
                self.assertTrue((ROOT / name).exists(), f"{source}: {name}")

    def test_each_public_header_opens_with_its_idea_and_an_example(self):
        for header in [*ROOT.glob("include/**/*.h"), *ROOT.glob("*/include/**/*.h")]:
            if not header.is_relative_to(ROOT / "tests"):
                self.assertRegex(
                    header.read_text().split("#pragma once")[0], r"(?s)^// \S.*\n//\n//   \S", header
                )


if __name__ == "__main__":
    unittest.main()
