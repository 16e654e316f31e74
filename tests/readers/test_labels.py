import io
import re
from datetime import date, datetime

import openpyxl
import pytest
import xlwt

from sitekit.readers.labels import LabelColumns, LabelOptions, read_label_file
from sitekit.readers.records import Susceptibility
from sitekit.tables.dates import DateOrder
from sitekit_calibration.errors import InputError
from tests.support.files import save_file

R = Susceptibility.RESISTANT
S = Susceptibility.SUSCEPTIBLE
CLEAN = "sample_id,date,oxacillin\n00123,2024-05-31,R\n1E5,2024-06-01,S\nNA,2024-06-02,\n"
EXPECTED = [("00123", date(2024, 5, 31), R), ("1E5", date(2024, 6, 1), S), ("NA", date(2024, 6, 2), None)]


@pytest.fixture
def read_labels(tmp_path):
    def read_content(content, **columns):
        return list(
            read_label_file(
                save_file(tmp_path / "labels", content), LabelOptions(LabelColumns(**columns))
            ).read_labels()
        )

    return read_content


def replace_dates(*spellings):
    remaining = iter(spellings)
    return re.sub(r"2024-\d\d-\d\d", lambda _: next(remaining), CLEAN)


FORMS = {
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "UTF-16 tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "byte order mark and case": "\ufeff"
    + CLEAN.replace("sample_id", "Sample ID").replace(",R", ", resistant ").replace(",S", ",s"),
    "Big5 title": (
        "臺灣中國醫藥大學附設醫院檢驗醫學部微生物組報告\n\n" + CLEAN.replace("sample_id", "檢體編號")
    ).encode("big5"),
    "titles and blank rows": "Sample list,,\nPrinted 2024,,\n,,\n" + CLEAN.replace("\n", "\n\n") + ",,\n",
    "protected ids": CLEAN.replace("00123", '"=""00123"""'),
    "day first": replace_dates("31/05/2024 14:30", "01/06/2024", "2/6/2024"),
    "month first": replace_dates("5/31/2024 2:30 PM", "6/1/2024", "6/2/2024"),
    "month names": replace_dates("31-May-24", "1 June 2024", '"Jun 2, 2024"'),
    "Taiwan years": replace_dates("113/05/31", "1130601", "2024年6月2日"),
    "Excel serials": replace_dates("45443", "45444", "20240602"),
}
AMBIGUOUS_FILES = {
    "generic result": ("id,Result\na,positive\n", "--result-column"),
    "another drug": ("id,Penicillin\na,R\n", "--result-column"),
    "bare numbers": ("id,Oxacillin\na,1\nb,0.25\n", "1 may not mean MRSA"),
    "negated": ("id,methicillin_susceptible\na,true\n", "may mean MSSA"),
    "unquoted comma": ("id,name,label\na,Lin, Mei,R\n", "row 2.*more cells"),
    "two ids": ("id,label,ID\na,R,b\n", "two columns"),
    "two patients": ("id,MRN,Patient ID,label\na,1,7,R\nb,2,8,S\n", "two columns.*--patient-column"),
    "unclosed quote": ('id,label\n"a,R\nb,S\nc,R\n', "quote"),
    "mixed dates": ("id,date,label\na,31/05/2024,R\nb,05/31/2024,S\n", "row 3"),
    "date order": ("id,date,label\na,01/02/2024,R\n", r"row 2.*2024-01-02 or 2024-02-01.*--date-order"),
    "no id": ("name,label\na,R\n", "--id-column"),
    "too long": ("id,label\n" + "a,R\n" * 1_000_100, "limit"),
}


@pytest.mark.parametrize("name", FORMS)
def test_saved_form_gives_the_same_labels(read_labels, name):
    assert [(label.sample_id, label.day, label.result) for label in read_labels(FORMS[name])] == EXPECTED


def test_xlsx_is_read_as_displayed(read_labels):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on this export"])
    for rows in ([[123, datetime(2024, 5, 31, 8), "R"]], [["1E5", date(2024, 6, 1), "S"], ["NA", "2024-06-02", None]]):
        sheet = workbook.create_sheet()
        for row in [["Results"], ["Sample ID", "Date", "Oxacillin"], *rows]:
            sheet.append(row)
        sheet["A3"].number_format = "00000"
    workbook.save(buffer := io.BytesIO())
    assert [(label.sample_id, label.day, label.result) for label in read_labels(buffer.getvalue())] == EXPECTED


def test_xlsx_with_a_merged_title_and_a_hidden_sheet_is_read(read_labels):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Weekly export"])
    workbook.active.merge_cells("A1:C1")
    for row in [CLEAN.splitlines()[0].split(","), ["00123", date(2024, 5, 31), "R"], [456, datetime(2024, 6, 1), "S"]]:
        workbook.active.append(row)
    hidden_sheet = workbook.copy_worksheet(workbook.active)
    hidden_sheet.sheet_state = "hidden"
    workbook.save(buffer := io.BytesIO())
    assert [(label.sample_id, label.day, label.result) for label in read_labels(buffer.getvalue())] == [
        ("00123", date(2024, 5, 31), R),
        ("456", date(2024, 6, 1), S),
    ]


def test_xls_is_read(read_labels):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Results")
    for row_index, line in enumerate(CLEAN.splitlines()):
        for column_index, cell in enumerate(line.split(",")):
            sheet.write(row_index, column_index, cell)
    workbook.save(buffer := io.BytesIO())
    assert [(label.sample_id, label.day, label.result) for label in read_labels(buffer.getvalue())] == EXPECTED


def test_date_order_option_resolves_ambiguous_dates(read_labels):
    assert read_labels("id,date,label\na,01/02/2024,R\n", date_order=DateOrder.DAY_FIRST)[0].day == date(2024, 2, 1)


@pytest.mark.parametrize("name", AMBIGUOUS_FILES)
def test_ambiguous_file_gets_a_message(read_labels, name):
    content, message = AMBIGUOUS_FILES[name]
    with pytest.raises(InputError, match=message):
        read_labels(content)


def test_result_column_is_found_by_its_class_names(read_labels):
    assert [label.result for label in read_labels("id,Finding,Penicillin\na,MSSA,R\nb,mrsa,R\n")] == [S, R]


def test_named_result_column_is_used(read_labels):
    assert read_labels("id,Result\na,positive\n", result="result")[0].result is R


def test_another_drugs_column_cannot_be_named_as_the_result(read_labels):
    with pytest.raises(InputError, match="target is MRSA"):
        read_labels("id,Clindamycin\na,R\n", result="Clindamycin")


def test_unknown_word_is_reported_with_its_row(read_labels):
    labels = read_labels("id,cefoxitin\na,R\nb,I\nc,maybe\n")
    assert [(label.result, label.row_number) for label in labels if label.problem] == [
        (Susceptibility.INDETERMINATE, 3),
        (Susceptibility.INDETERMINATE, 4),
    ]


@pytest.mark.parametrize(("cell", "expected"), [("R", None), ("positive", None), (">=4", None), ("yes", S), ("S", S)])
def test_resistant_cell_in_an_unread_column_blocks_a_susceptible_label(read_labels, cell, expected):
    (label,) = read_labels(f"id,Cefoxitin,Oxacillin repeat by reference lab\na,S,{cell}\n")
    assert (label.result if label.result in (R, S) else None) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *(
            (name, R)
            for name in ("sau", "S. aureus", "STAPH AUREUS", "Staphylococcus aureus ss. aureus", "金黄色葡萄球菌")
        ),
        *(
            (name, Susceptibility.OTHER_ORGANISM)
            for name in (
                "Staphylococcus epidermidis",
                "MIX!Staphylococcus aureus",
                "eco",
                "S. aureus not isolated",
                "S. aureus + E. coli",
            )
        ),
    ],
)
def test_organism_matches_exactly_or_by_synonym(read_labels, name, expected):
    assert read_labels(f"id,organism,oxacillin\na,{name},R\n")[0].result is expected


@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        ({"FOX_ND30": "21"}, R),
        ({"FOX_ED30": "22"}, S),
        ({"FOX_NM": "4"}, S),
        ({"FOX_EE": ">4"}, R),
        ({"OXA_NM": "2"}, S),
        ({"OXA_NM": ">2"}, R),
        ({"OXA_EM": ">=4"}, R),
        ({"OXA_NE": "<=.25"}, S),
        ({"OXA_NM": "0,5"}, S),
        ({"OXA_NM": "1"}, S),
        ({"OXA_NM": ">=2"}, None),
        ({"FOX_NM": "<=8"}, None),
        ({"MRSA": "-"}, S),
        ({"MRSA_SCRN": "+"}, R),
        ({"MECA_PCR": "-"}, None),
        ({"PBP2A_AGGL": "-"}, None),
        ({"MECA_PCR": "+", "FOX_ND30": "28"}, R),
        ({"MECA_PCR": "-", "FOX_ND30": "28"}, S),
        ({"OXA_SCREEN": "-", "FOX_ND30": "12"}, R),
    ],
)
def test_whonet_breakpoints(read_labels, tests, expected):
    content = (
        f"PATIENT_ID|SPEC_NUM|SPEC_DATE|ORGANISM|{'|'.join(tests)}\np1|s1|2024-05-31|sau|{'|'.join(tests.values())}\n"
    )
    assert [(label.sample_id, label.patient, label.result) for label in read_labels(content)] == [
        ("s1", "p1", expected)
    ]


def test_header_without_rows_is_named_as_the_cause(read_labels):
    with pytest.raises(InputError, match="has a header but no rows"):
        read_labels("sample_id,oxacillin\n")
