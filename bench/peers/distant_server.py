"""Serves a folder on loopback with ranges and ETags, 20 ms after each request. Prints its URL."""

import asyncio
import re
import sys
from pathlib import Path

DELAY = 0.02


async def answer(request: str, folder: Path, writer: asyncio.StreamWriter) -> None:
    path = folder / Path(request.split()[1]).name
    if not path.is_file():
        writer.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
        return
    status = path.stat()
    first, last, head = 0, status.st_size - 1, "HTTP/1.1 200 OK"
    if wanted := re.search(r"(?i)range: bytes=(\d+)-(\d+)", request):
        first, last = int(wanted[1]), min(int(wanted[2]), last)
        head = (
            f"HTTP/1.1 206 Partial Content\r\nContent-Range: bytes {first}-{last}/{status.st_size}"
        )
    size = last + 1 - first
    writer.write(
        f'{head}\r\nETag: "{status.st_mtime_ns}"\r\nContent-Length: {size}\r\n\r\n'.encode()
    )
    with path.open("rb") as file:
        await asyncio.get_running_loop().sendfile(writer.transport, file, first, size)


async def main(folder: Path) -> None:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while request := await reader.readuntil(b"\r\n\r\n"):
                await asyncio.sleep(DELAY)
                await answer(request.decode(), folder, writer)
        except (ConnectionError, asyncio.IncompleteReadError, RuntimeError):
            writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
