"""Read-only objects through which users see versions, verdicts, jobs and costs."""
