from cj_plugin.state.judgment_table import JudgmentTable
from cj_plugin.state.records import JudgmentRecord


def test_a_copy_of_the_rows_is_equal_and_does_not_follow_later_changes():
    table = JudgmentTable()
    assert len(table.copy_rows()) == 0
    for index in range(20):
        record = JudgmentRecord(f"j{index}", index, "t", "a", "b", seconds=1.5)
        table.put_judgment(record, is_retracted=False, is_duplicate=False)

    rows = table.copy_rows()
    assert rows.tolist() == table.rows.tolist()
    table.set_flag("j3", "retracted")
    assert not rows["retracted"].any()
