"""Readers for the files in a user's literature folder. Each module here that sets `READER` is one format."""

from signsmith.evidence.readers.folder import Folder, read_file, read_folder

__all__ = ["Folder", "read_file", "read_folder"]
