"""A runnel-worker that reports caches 32 times their size, so that the prior misjudges its machine."""

import json
import os
import struct
import subprocess
import sys

FRAME_START = struct.Struct("<4sII")
FACTOR = 32


def exaggerated(facts: dict[str, int]) -> dict[str, int]:
    return facts | {cache: facts[cache] * FACTOR for cache in ("l1_bytes", "l2_bytes") if cache in facts}


def main() -> None:
    replies = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE).stdout
    assert replies is not None
    magic, length, _ = FRAME_START.unpack(replies.read(FRAME_START.size))
    greeting = json.dumps(json.loads(replies.read(length), object_hook=exaggerated)).encode()
    os.write(1, FRAME_START.pack(magic, len(greeting), 0) + greeting)
    os.dup2(replies.fileno(), 0)
    os.execvp("cat", ["cat"])


if __name__ == "__main__":
    main()
