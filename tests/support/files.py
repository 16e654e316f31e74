"""Reading and writing files without the product's own functions."""

import csv
import hashlib
import shutil
import sqlite3
from contextlib import closing


def save_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def copy_writable(source, destination):
    shutil.copytree(source, destination, copy_function=shutil.copyfile)
    for path in [destination, *destination.rglob("*")]:
        path.chmod(0o700)
    return destination


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


def hash_files(directory):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in list_files(directory)}


def find_files_containing(directory, text):
    return [path for path in list_files(directory) if text.lower().encode() in path.read_bytes().lower()]


def query_store(site, statement, *parameters):
    with closing(sqlite3.connect(site / "store.sqlite", timeout=60)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


def read_stored_labels(site):
    """Return each sample id's label: 1, 0 or None."""
    return dict(query_store(site, "SELECT sample_id, result FROM samples"))
