import os

import pytest

from langchain_pokemqa.disk import replacing


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_links_and_permissions(tmp_path, mode):
    file, link = tmp_path / "file", tmp_path / "link"
    file.write_text("old")
    file.chmod(mode)
    link.symlink_to(file)
    with replacing(link) as draft:
        draft.write_text("new")
        assert (file.read_text(), draft.stat().st_mode & 0o777) == ("old", 0o600)
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", mode)
    assert link.is_symlink()
    assert sorted(tmp_path.iterdir()) == [file, link]


def test_two_writers_do_not_share_a_draft(tmp_path):
    with replacing(tmp_path / "file") as slow:
        slow.write_text("slow")
        with replacing(tmp_path / "file") as quick:
            quick.write_text("quick")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["slow"]


def test_a_pipe_is_written_in_place(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with replacing(tmp_path / "pipe") as draft:
        assert draft.is_fifo()
    assert (tmp_path / "pipe").is_fifo()
