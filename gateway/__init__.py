"""The only public door: auth, intake, orchestration, jobs and records."""
