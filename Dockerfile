# See docs/docker.md.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
# Debian removes old versions of its packages, so a pinned one would soon fail to install.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 tini \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY . /source
# The last command fails if the C extension has not been built.
RUN python3 -m venv /opt/rankwire \
    && /opt/rankwire/bin/pip install --no-cache-dir '/source[postgresql,mysql,redis]' \
    && /opt/rankwire/bin/python -c 'import rankwire.server.ranking._speedups'

FROM python
RUN useradd --uid 10001 --home-dir /data --shell /usr/sbin/nologin rankwire \
    && install --directory --owner rankwire --group rankwire --mode 700 /data
COPY --from=build /opt/rankwire /opt/rankwire
ENV PATH=/opt/rankwire/bin:$PATH
USER 10001:10001
# The SQLite file and the generated secrets are here.
WORKDIR /data
VOLUME /data
EXPOSE 7400
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 7400); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
# Without tini, process 1 would ignore a SIGTERM that comes before its handler is set.
ENTRYPOINT ["tini", "--", "rankwire"]
CMD ["serve", "--host", "0.0.0.0"]
