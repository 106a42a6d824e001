FROM python:3.14-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/netcord \
    && /opt/netcord/bin/pip install --no-cache-dir -c constraints.txt . \
    && /opt/netcord/bin/pip uninstall --yes pip

FROM python:3.14-slim
RUN useradd --system --uid 10001 --create-home --home-dir /data netcord
COPY --from=build /opt/netcord /opt/netcord
ENV PATH=/opt/netcord/bin:$PATH NETCORD_DATA_DIR=/data
USER netcord
WORKDIR /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=8s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=6); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["netcord", "serve", "--host", "0.0.0.0"]
