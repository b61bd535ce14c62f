"""Run with: python -m unittest discover -s examples"""
import math
import tempfile
import unittest
from pathlib import Path

from csv_table import detect_decimal_mark, merge_spellings, parse_number, read_columns

CLEAN = "city,age\nKöln,31\nBonn,42\nKöln,\n"


def read_table(text: str, encoding: str = "utf-8", header_line: int | None = None) -> dict[str, list[str]]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        path.write_bytes(text.encode(encoding))
        return read_columns(path, None, header_line)[0]


class CsvTableTest(unittest.TestCase):
    def test_dialects_give_the_clean_table(self) -> None:
        expected = {"city": ["Köln", "Bonn", "Köln"], "age": ["31", "42", ""]}
        for text in [CLEAN, CLEAN.replace("\n", ",,\r\n") + ",,,\n", "Customers\n\n" + CLEAN, "Customers,\n" + CLEAN,
                     "sep=;\n" + CLEAN.replace(",", ";"), "\ufeff" + CLEAN.replace(",", "\t"),
                     ",city,age\n0,Köln,31\n1,Bonn,42\n2,Köln,\n"]:
            self.assertEqual(read_table(text), expected, text)
        self.assertEqual(read_table(CLEAN, "utf-16"), expected)

    def test_errors_name_the_cause(self) -> None:
        for text, cause in [("Köln,31\nBonn,42\nUlm,5\n", "no header"), ("a,x\nb,y\na,y\n", "no header"),
                            (CLEAN + 'Ulm,"5\nUlm,6\n', "line 5 is not valid CSV"), (CLEAN + "Ulm,5,6\n", "line 5 has"),
                            (CLEAN + "Total,73\n", "totals"), ("a,a\n1,2\n3,4\n", "more than one"), ("", "no rows")]:
            with self.assertRaisesRegex(ValueError, cause):
                read_table(text)
        with self.assertRaisesRegex(ValueError, "Windows-1252"):
            read_table(CLEAN, "cp1252")

    def test_a_numeric_header_can_be_declared(self) -> None:
        self.assertEqual(list(read_table("2019,2020\n1,2\n3,4\n", header_line=1)), ["2019", "2020"])

    def test_spellings_of_one_class_merge(self) -> None:
        self.assertEqual(merge_spellings(["Köln", "köln", "Köln", "Ko\u0308ln"]), ["Köln"] * 4)
        self.assertEqual(merge_spellings(["TRUE", "True", "True", "3.0", "3", "3"]), ["True"] * 3 + ["3"] * 3)

    def test_decimal_marks(self) -> None:
        self.assertEqual(detect_decimal_mark({"x": ["1,234", "0,5"]}, ";"), ",")
        self.assertEqual(detect_decimal_mark({"x": ["1.234", "987"]}, ","), ".")
        with self.assertRaisesRegex(ValueError, "'1.234' in column 'x'"):
            detect_decimal_mark({"x": ["1.234", "987", "12.500"]}, ";")
        self.assertEqual([parse_number(cell, ",") for cell in ["1.234", "1.234,5", "-0,5"]], [1234, 1234.5, -0.5])
        self.assertTrue(math.isnan(parse_number("1.5", ",")))
