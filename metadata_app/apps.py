from django.apps import AppConfig


class MetadataAppConfig(AppConfig):
    name = "metadata_app"

    def ready(self) -> None:
        import metadata_app.celery  # noqa: F401  Makes it the app that tasks are sent to.
