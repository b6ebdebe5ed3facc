# docker build -f deploy/Dockerfile -t headwater .
FROM python:3.13-slim-trixie

# For `headwater backup` and the backup before an upgrade. Keep it at the database's version.
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-client-17 \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir -c /source/constraints.txt "/source[redis,mysql,duckdb]" \
    && rm -r /source \
    && useradd --system headwater \
    && install -d -o headwater -m 700 /data

USER headwater
ENV HEADWATER_HOME=/data HEADWATER_LOG_FORMAT=json
EXPOSE 8000
ENTRYPOINT ["headwater"]
CMD ["serve", "web", "--host", "0.0.0.0"]
