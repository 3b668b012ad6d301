from tests.journal.ordeals import endure, kill_repeatedly


async def test_nothing_grows_once_retention_is_reached(tmp_path):
    usage = await endure(tmp_path, 6, journal__retention_days=1, learning__window_rows=1440)
    second, last = usage[2], usage[-1]
    assert last.open_files <= second.open_files + 2  # a write may still hold its two
    assert last.tasks <= second.tasks and last.threads <= second.threads
    assert last.journal_mb < 1.1 * second.journal_mb or last.journal_mb < 4 * usage[0].journal_mb


def test_kills_lose_no_committed_row_and_cause_no_bump(tmp_path):
    kills = kill_repeatedly(tmp_path, 8)
    assert kills.rows_committed > 200 and kills.rows_lost == 0
    assert kills.worst_bump < 0.005
