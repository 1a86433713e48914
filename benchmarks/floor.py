"""The floor: 64 threads of bare DELETEs, with no plan and no confirmation.

Usage: floor.py SERVER CA_FILE TOKEN_FILE PATHS_FILE
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import urllib3

server, authority, token, paths = sys.argv[1:]
headers = {"Authorization": f"Bearer {Path(token).read_text()}"}
pool = urllib3.connection_from_url(server, maxsize=64, ca_certs=authority, headers=headers)
with ThreadPoolExecutor(64) as threads:
    replies = threads.map(
        lambda path: pool.urlopen("DELETE", path), Path(paths).read_text().split()
    )
    sys.exit(any(reply.status not in (200, 404) for reply in replies))
