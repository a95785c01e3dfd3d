"""Request bodies, read within a limit of size and time."""

import asyncio

from fastapi import HTTPException, Request

READ_SECONDS = 60


async def read_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(READ_SECONDS):
            async for piece in request.stream():
                body += piece
                if len(body) > limit:
                    raise HTTPException(413, f"the body may take at most {limit:,} bytes")
    except TimeoutError:
        raise HTTPException(408, f"the body did not arrive within {READ_SECONDS} s") from None
    return bytes(body)
