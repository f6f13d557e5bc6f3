"""The kernel cache does not grow with every upgrade."""

import os

from tui_rl.execution.old_kernels import delete_old_kernels


def test_only_kernels_that_no_run_has_used_for_a_month_are_deleted(tmp_path):
    current, recent, old, other = (tmp_path / f"kernels-{end * 12}" for end in "abcz")
    for folder in (current, recent, old, other):
        folder.mkdir()
        (folder / "code").touch()
    for folder in (current, old, other):
        os.utime(folder, (0, 0))
    delete_old_kernels(current)
    assert {*tmp_path.iterdir()} == {current, recent, other}
