"""A general team of each pattern, for the command."""

from blackboard.roles import patterns

supervisor = patterns.supervisor(
    "supervisor",
    {
        "analysis": "work out facts, figures and their consequences from what you are given.",
        "writing": "write clear text for the reader that the brief has in mind.",
    },
    arbiter="settle a review that has not ended, by what the brief needs.",
    leave_gaps=True,
    max_specialists=3,  # with no tools they can only write, so no one has to approve them
    description="Splits a goal into tasks, and has each done and reviewed. It needs a model.",
)
debate = patterns.debate(
    "debate",
    {"advocate": "argue for what the brief proposes.", "sceptic": "argue against it."},
    description="Argues a proposal for and against, and keeps the dissent. It needs a model.",
)
committee = patterns.committee(
    "committee",
    {
        "analyst": "go by the evidence.",
        "practitioner": "go by what works in practice.",
        "critic": "go by what could go wrong.",
    },
    description="Three members answer apart, and a majority decides. It needs a model.",
)
