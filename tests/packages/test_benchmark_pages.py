"""From what a benchmark prints to what the manual shows."""

import unittest
from pathlib import Path

from tools.bench import figures, pages
from tools.bench.suites import SUITES, Headline

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/benchmarks.md").read_text("utf-8")
RUN = """chatter
suite\tblas\tA machine
figure\tsgemm | small\tus\t1500\t0.5\tOpenBLAS
figure\tdgemm\ts\t0.002\t0.008\tOpenBLAS
figure\talone\tinstructions\t10\t\t
note\tA note.
skipped\tthe rest
"""


class BenchmarkPages(unittest.TestCase):
    def test_a_run_becomes_a_table_that_can_be_read_back(self) -> None:
        table = pages.table(figures.parse(RUN)["blas"])
        self.assertEqual(
            table[2:],
            [
                "| sgemm &#124; small | 1.50 ms | 500 ns | 3,000 | OpenBLAS |",
                "| dgemm | 2.00 ms | 8.00 ms | 0.25 | OpenBLAS |",
                "| alone | 10.0 instructions |  |  |  |",
                "",
                "A machine.",
                "A note.",
                "Skipped: the rest.",
            ],
        )
        page = pages.with_block(MANUAL, "blas", table)
        self.assertEqual(pages.ratios(page, Headline("", "", "blas", "")), [3000, 0.25])
        self.assertEqual(pages.with_block(page, "blas", []), pages.with_block(MANUAL, "blas", []))

    def test_a_damaged_run_is_refused(self) -> None:
        for good, bad in [("1500", "nan"), ("1500", "0"), ("\t0.5", ""), ("suite\tblas", "")]:
            with self.assertRaisesRegex(ValueError, "cannot read 'figure"):
                figures.parse(RUN.replace(good, bad))

    def test_the_manual_has_every_suite(self) -> None:
        for suite in SUITES:
            self.assertIn(f"<!-- tools/benchmark: {suite} -->", MANUAL)

    def test_the_readme_agrees_with_the_tables(self) -> None:
        readme = (ROOT / "README.md").read_text("utf-8")
        self.assertEqual(pages.with_block(readme, "summary", pages.summary(MANUAL)), readme)
