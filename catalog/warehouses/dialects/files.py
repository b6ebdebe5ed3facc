"""A folder of Parquet and CSV files, or one such file, read through DuckDB."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from catalog.parsing.digests import key_of
from catalog.parsing.names import dataset_name
from catalog.warehouses.addresses import Address
from catalog.warehouses.dialects.base import Crawl
from catalog.warehouses.dialects.duckdb import LOCK_DOWN, SETTINGS, DuckDB
from catalog.warehouses.tables import Table, TableColumn, Unavailable, WarehouseError

SUFFIXES = (".parquet", ".csv", ".tsv", ".csv.gz")
CSV_FAULTS = {
    "Invalid unicode": "It is not in UTF-8.",
    "Expected Number of Columns": "Its rows differ in their number of cells.",
    "Error when converting column": "A column changes its type after the first 20,480 rows.",
    "Error when sniffing": "Its separators, quotes or line ends are not the same throughout.",
}
MAX_FILES = 50_000
_PART = re.compile(r"/(?:part[-_.]|data_\d)[^/]*$")  # As Spark and DuckDB name a table's files.


def _is_parquet(table: Table) -> bool:
    return table.files[0].lower().endswith(".parquet")


def _check_header(names: list[str]) -> None:
    """DuckDB reads any file somehow, and makes up the names that it does not find."""
    if len(names) == 1 and re.search(r"[,;\t|]|^```", names[0]):
        raise WarehouseError("Its rows differ in their number of cells.")
    unnamed = [name for name in names if re.fullmatch(r"column\d+", name)]
    if len(names) > len(unnamed) >= max(len(names) / 2, 2):
        raise WarehouseError("Its first row names few columns. Is there a title above the header?")


class Files(DuckDB):
    title = "Parquet and CSV files"
    example = "file:///data/exports"
    grants = "chmod -R u=rX /data/exports  # Headwater's user only needs to read the folder"

    @classmethod
    def identify(cls, address: Address, key: str) -> tuple[str, str]:
        return "file", address.path

    def connect(self) -> Any:
        import duckdb

        root = Path(self.address.path)
        setting = "allowed_directories" if root.is_dir() else "allowed_paths"
        paths = ", ".join(self.literal(str(path)) for path in {root, root.resolve()})
        connection = duckdb.connect(":memory:", config=SETTINGS)
        return connection.execute(f"SET {setting} = [{paths}]; {LOCK_DOWN}")

    def release(self, connection: Any) -> None:
        self._idle.append(connection)

    def list_tables(self, crawl: Crawl) -> list[Table]:
        by_name = defaultdict(list)
        for path in self._files(crawl):
            by_name[_PART.sub("", dataset_name("file", path).name)].append(path)
        tables = [
            Table([name], files=sorted(paths))
            for name, paths in by_name.items()
            if crawl.wants(name)
        ]
        for table in list(tables):
            try:
                self._describe(table, crawl)
            except Unavailable:
                raise
            except (WarehouseError, OSError) as error:
                crawl.problems.append(f"{table.full_name} cannot be read: {error}")
                tables.remove(table)
        return tables

    def _files(self, crawl: Crawl) -> list[str]:
        root = Path(self.address.path)
        if not root.exists():
            raise Unavailable(f"There is no {root} on Headwater's machine.")
        found = [] if root.is_dir() else [root]

        def note(error: OSError) -> None:
            crawl.problems.append(f"{error.filename} cannot be listed: {error.strerror}.")

        for folder, folders, names in os.walk(root, onerror=note) if root.is_dir() else ():
            folders[:] = [name for name in folders if not name.startswith((".", "_"))]
            paths = (Path(folder, name) for name in names if not name.startswith((".", "_")))
            found += [path for path in paths if path.name.lower().endswith(SUFFIXES)]
            if len(found) > MAX_FILES:
                raise Unavailable(f"There are over {MAX_FILES:,} files. Name a deeper folder.")
        real_root = root.resolve()
        return [str(path) for path in found if path.resolve().is_relative_to(real_root)]

    def _describe(self, table: Table, crawl: Crawl) -> None:
        stats = [Path(path).stat() for path in table.files]
        table.size_bytes = sum(stat.st_size for stat in stats)
        table.signals = {
            "modified": max(stat.st_mtime for stat in stats),
            "files": key_of(*table.files, str(table.size_bytes)),
        }
        if partition := dataset_name("file", table.files[0]).partition:
            table.partitioned_by = re.findall(r"(\w+)=", partition)
            table.partition_count = len({Path(path).parent for path in table.files})
        if self.reuse_measure(table, crawl):
            table.columns = crawl.known[table.full_name].columns
            return
        described = f"SELECT column_name, column_type FROM (DESCRIBE FROM {self.relation(table)})"
        table.columns = [TableColumn(*row) for row in self.query(described)]
        if not _is_parquet(table):
            _check_header([column.name for column in table.columns])
        self.measure([table])

    def describe(self, error: Exception) -> str:
        """DuckDB's own words name the cause only after quoting the row."""
        return next((said for sign, said in CSV_FAULTS.items() if sign in str(error)), str(error))

    def only_lost_rows(self, before: Table, now: Table) -> bool:
        return bool(now.signals["modified"] <= before.signals["modified"])

    def is_dropped(self, missing: Table, listed: Sequence[Table]) -> bool:
        return bool(listed)  # An empty folder may be a disk that is not mounted.

    def relation(self, table: Table) -> str:
        # DuckDB reads each path as a pattern.
        paths = ", ".join(self.literal(re.sub(r"[*?[]", r"[\g<0>]", path)) for path in table.files)
        if _is_parquet(table):
            return f"read_parquet([{paths}], union_by_name = true)"
        # It would guess that a row which begins with # is a comment, and leave it out.
        return f"read_csv([{paths}], comment = '', union_by_name = true)"
