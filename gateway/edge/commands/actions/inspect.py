"""`inspect`: one page of a report."""

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.commands.report_requests import ReportRequest, ReportRequests
from gateway.edge.core.verdict import Verdict
from gateway.protocol.commands import Command, InvalidClaims
from gateway.protocol.names import Evidence, Report


def read_claims(command: Command) -> ReportRequest:
    report, query = command.claims.get("report"), command.claims.get("query")
    if report not in list(Report):
        raise InvalidClaims(f"inspect needs report, one of: {', '.join(Report)}")
    if not isinstance(query, dict | None):
        raise InvalidClaims("query must be an object")
    return ReportRequest(Report(report), query or {})


async def handle(
    reports: ReportRequests, holdings: ReportRequests, job: CommandJob, request: ReportRequest
) -> Answer:
    # Each has its own allowance, so that reading a long history cannot hold up a revocation.
    source = holdings if request.report is Report.HOLDINGS else reports
    page = job.refusal() or await source.page(request, job.command.id, job.received_at)
    if isinstance(page, Verdict):
        return job.answer(page)
    return job.answer(Verdict.confirmed(Evidence.REPORT), report=page)
