# signsmith itself in a container. Programs run in the kernel sandbox inside it, so it needs no Docker socket.
ARG BASE=python:3.12-slim
FROM ${BASE}
ARG EXTRAS=assistant,benchmark,web
RUN [ -e /usr/lib/*/libseccomp.so.2 ] || (apt-get update && apt-get install -y --no-install-recommends libseccomp2)
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN python3 -m pip install --no-cache-dir "/source[${EXTRAS}]" && rm -r /source
# The signing key, anchors and counts must outlive the container, so they go with the mounted data.
ENV SIGNSMITH_HOME=/data/.signsmith HF_HOME=/data/.models
# A user that the image does not know has no home, and libraries keep their caches there.
ENV HOME=/tmp
RUN install -d -o 1000 -g 1000 /data
USER 1000:1000
WORKDIR /data
ENTRYPOINT ["signsmith"]
CMD ["--help"]
