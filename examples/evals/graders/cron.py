"""A grader of your own: it takes the trace, and returns whether the trial passed and why."""

from hermes_eval.suites import grader

WANTED = {"morning-brief": "0 7 * * *", "link-check": "0 3 * * 1", "disk-report": "30 18 * * *"}


@grader("starter_jobs_as_asked")
def jobs_as_asked(trace):
    jobs = trace["final_state"]["cron_jobs"]
    found = {job["name"]: job["schedule"].get("expr") for job in jobs}
    if found != WANTED:
        return False, f"the jobs are {found}"
    kept = any(job["id"] == "5f1c0a9e77b2" for job in jobs)
    return kept, "the existing job was kept" if kept else "the existing job was replaced, and its history lost"
