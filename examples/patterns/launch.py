"""A supervisor that staffs itself: its planner defines the specialists that its one skill lacks.

blackboard run examples/patterns/launch.py \\
    --text "Price our 49 euro kettle for Sweden, and announce it there in Swedish"
"""

from blackboard.roles.patterns import supervisor

RATES = {"SEK": 11.2, "DKK": 7.46, "PLN": 4.3}
VAT = {"Sweden": 25, "Denmark": 25, "Poland": 23}


def exchange_rate(currency: str) -> float:
    """Gives the price of one euro in a currency, such as SEK."""
    return RATES[currency]


def vat_percent(country: str) -> int:
    """Gives a country's rate of value-added tax."""
    return VAT[country]


team = supervisor(
    "launch",
    {"writing": "write clear English for customers."},
    max_specialists=2,
    specialist_tools=[exchange_rate, vat_percent],
    specialist_approvers="lead",
)
