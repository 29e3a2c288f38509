"""What a file's signature shows without opening it with HDF5."""

import h5py
import pytest

from chainwatch.sources.file_signature import FileSignature


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_signature_is_open_for_writing_only_while_writer_holds_file(libver):
    h5py.File("a.h5", "w", libver=libver).close()
    with h5py.File("a.h5", "a", libver=libver):
        assert FileSignature.from_path("a.h5").is_open_for_writing
    assert not FileSignature.from_path("a.h5").is_open_for_writing
