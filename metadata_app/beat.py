"""Celery beat's schedule. It sends tasks by name, so it runs without Django, in half the memory."""

from celery import Celery

from headwater.home import Home
from metadata_app.broker import broker_settings
from metadata_app.operations.database import connection_parameters

SECONDS_BETWEEN = {
    "headwater.process_events": 5,
    "headwater.deliver_messages": 5,
    "headwater.summarise_jobs": 5,
    "headwater.run_policies": 5,
    "headwater.ask_airflow": 5,
    "headwater.forget_occasions": 3_600,
    "headwater.forget_touches": 600,
    "headwater.ping_heartbeat": 60,
    "headwater.start_dashboard_syncs": 5,
    "headwater.start_due_scans": 10,
    "headwater.tell_consumers": 5,
    "headwater.extend_chain": 10,
    "headwater.tell_of_reports": 30,
    "headwater.read_gauges": 30,
    "headwater.bind_contracts": 30,
    "headwater.expire_old_records": 120,
    "headwater.count_adoption": 3_600,
    "headwater.remove_expired_sign_ins": 3_600,
}

app = Celery("headwater-beat", fixups=[])
app.conf.update(
    **broker_settings(connection_parameters(Home.active())),
    task_ignore_result=True,
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        task: {"task": task, "schedule": seconds, "options": {"expires": seconds * 2}}
        for task, seconds in SECONDS_BETWEEN.items()
    },
)

if __name__ == "__main__":
    app.Beat(quiet=True).run()
