"""Reads the errors of the processes that a test has started, from the zemem command's run log.

layer/support/run_tally.hpp describes that file. Without --error-exitcode there is none.
"""

import json
import os

FIRST_LINE_OFFSET = 4096


class ChildErrors:
    def __init__(self) -> None:
        self._path = os.environ.get("ZEMEM_RUN_LOGS", "").partition(":")[0]
        self._offset = max(FIRST_LINE_OFFSET, self._size())
        self._tests: set[str] = set()

    def begin(self, test: str) -> None:
        self._tests.add(test)

    def _size(self) -> int:
        try:
            return os.stat(self._path).st_size
        except OSError:
            return 0

    def _new_lines(self) -> list[bytes]:
        if self._size() <= self._offset:
            return []
        try:
            with open(self._path, "rb") as log:
                log.seek(self._offset)
                # The last line may be only partly written.
                whole, line_break, _ = log.read().rpartition(b"\n")
        except OSError:
            return []
        self._offset += len(whole) + len(line_break)
        return whole.split(b"\n")

    def take(self, test: str) -> list[str]:
        """Gives the new errors of the processes that this process's tests have started.

        Those have inherited PYTEST_CURRENT_TEST. A pool's worker serves later tests too, so its errors belong
        to the test that is running.
        """
        errors = []
        for line in self._new_lines():
            try:
                logged = json.loads(line)
            except ValueError:
                continue  # a remark, or a line whose writer was killed
            parent = logged["test"].rpartition(" (")[0]
            is_childs = logged["pid"] != os.getpid() and parent in self._tests
            if is_childs and logged["finding"]["severity"] == "error":
                started = "the test started" if parent == test else f"has run since {parent}"
                errors.append(f"zemem: {logged['text']}\n  in process {logged['pid']}, which {started}")
        return errors
