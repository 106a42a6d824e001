"""The `netcord` command with its wall clock offset by the seconds in TEST_CLOCK_OFFSET_FILE.

SIGUSR1 reloads the file. Only this process is affected, and its monotonic clock is unchanged.
"""

import os
import signal
import time
from pathlib import Path

import time_machine

from app.cli.main import main


def run_with_clock_offset():
    offset_path = Path(os.environ["TEST_CLOCK_OFFSET_FILE"])
    with time_machine.travel(time.time()) as traveller:

        def apply_offset(*_):
            traveller.move_to(
                time_machine.escape_hatch.time.time() + float(offset_path.read_text())
            )

        apply_offset()
        signal.signal(signal.SIGUSR1, apply_offset)
        main()


if __name__ == "__main__":
    run_with_clock_offset()
