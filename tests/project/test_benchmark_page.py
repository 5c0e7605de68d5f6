import pytest

from benchmarks import compatibility, page, report


def test_replace_section_keeps_other_sections_and_their_losses(monkeypatch):
    monkeypatch.setattr(report, "losses", [])
    monkeypatch.setattr(page, "describe_machine", lambda: "Machine")
    report.record_loss("won", 1.0, {"peer": 2.0})
    report.record_loss("tied", 2.0, {"peer": 2.0}, higher_is_better=True)
    report.record_loss("slower", 1234.51, {"peer": 2000.0, "rival": 1234.4})
    assert report.losses == ["| slower | 1,235 | rival: 1,234 |"]
    text = page.replace_section("", "spins", ["old spins"], report.losses)
    text = page.replace_section(
        text, "tours", [report.format_table("Caption", "ab", [(0.12345, 7)])], report.losses
    )
    text = page.replace_section(text, "spins", ["new", "spins"], [])
    assert text.endswith(
        "|---|\n| `tours` | slower | 1,235 | rival: 1,234 |\n\n"
        "## Routes (`tours`)\n\nMachine\n\nCaption\n\n| a | b |\n|---|---|\n| 0.123 | 7 |\n\n"
        "## QUBO and MaxCut (`spins`)\n\nMachine\n\nnew\n\nspins\n"
    )


def test_compatibility_table_has_a_row_per_check_and_records_a_loss(monkeypatch):
    def check_sign(function):
        """Drops the sign"""
        assert function(-2) == 2

    def check_error(function):
        """Refuses text"""
        with pytest.raises(TypeError):
            function("2")

    monkeypatch.setattr(report, "losses", [])
    text = compatibility.compare_implementations("peer", [check_sign, check_error], abs, int)
    assert text.endswith(
        "| Drops the sign | yes | no (AssertionError) |\n| Refuses text | yes | no (Failed) |"
    )
    assert report.losses == ["| Behaviours of peer | 0 | peer: 2 |"]
