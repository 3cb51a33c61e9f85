"""Prometheus series. Each label comes from a fixed set, so none can hold a patient's data."""

from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from gateway.folder import DataFolder
from gateway.records.studies import Job, StudyRecords
from hilum_core.report import Report

_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)


class Metrics:
    """One server's series, in a registry of their own."""

    def __init__(self, records: StudyRecords, folder: DataFolder) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "hilum_http_request_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._studies = Counter(
            "hilum_studies", "Final reports.", ["status", "priority"], registry=registry
        )
        self._turnaround = Histogram(
            "hilum_turnaround_seconds",
            "From a study's first arrival to its final report.",
            buckets=_SECONDS,
            registry=registry,
        )
        for name, meaning, read in (
            ("hilum_waiting_studies", "Studies queued or running.", records.count_waiting),
            ("hilum_longest_wait_seconds", "The oldest one's age.", records.longest_wait_s),
            ("hilum_disk_free_bytes", "Room on the data folder's disk.", folder.free_bytes),
        ):
            Gauge(name, meaning, registry=registry).set_function(read)

    def count_finished(self, job: Job, report: Report) -> None:
        """Count a final report."""
        self._studies.labels(report.status, report.triage.priority or "none").inc()
        self._turnaround.observe((datetime.now(UTC) - job.received_at).total_seconds())
