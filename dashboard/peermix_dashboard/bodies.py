"""Request bodies, read within a limit of size and time."""

import asyncio

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

READ_SECONDS = 60


async def read_body(request: Request, limit: int) -> bytes:
    body, too_large = bytearray(), HTTPException(413, f"the body may take at most {limit:,} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    try:
        async with asyncio.timeout(READ_SECONDS):
            async for piece in request.stream():
                body += piece
                if len(body) > limit:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"the body did not arrive within {READ_SECONDS} s") from None
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    return bytes(body)
