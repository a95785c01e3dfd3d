"""Metrics as short text for people."""

_BYTE_UNITS = ("B", "kB", "MB", "GB", "TB", "PB")


def format_number(value: float) -> str:
    mantissa, _, exponent = f"{value:.4g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def format_percent(fraction: float) -> str:
    return f"{format_number(round(100 * fraction, 1))}%"


def format_bytes(count: float) -> str:
    for power, unit in enumerate(_BYTE_UNITS):
        if abs(count) < 999.5 * 1000**power:
            return f"{count / 1000**power:.3g} {unit}"
    return f"{format_number(count)} B"


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.3g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s"
    return f"{format_number(minutes // 60)} h {minutes % 60} min"
