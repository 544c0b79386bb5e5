"""Run the commands in a JSON list in turn, as starting torchrun for each would take too long.

A command that ends in STOP is interrupted after its first epoch.
"""

import json
import os
import sys
from unittest.mock import patch

from torch import distributed

from ackrec.cli.main import run
from ackrec.training.descent import Descent

begin = Descent.begin


def begin_only_the_first(descent, epoch):
    if epoch:
        raise KeyboardInterrupt
    begin(descent, epoch)


for command in json.loads(sys.argv[1]):
    command = [word.replace("RANK", os.environ["RANK"]) for word in command]
    is_stopped = command[-1] == "STOP"
    with patch.object(Descent, "begin", begin_only_the_first if is_stopped else begin):
        assert run(command[:-1] if is_stopped else command) == (130 if is_stopped else 0)
    distributed.barrier()
