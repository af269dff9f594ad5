# From the repository's root: docker build -f deploy/docker/Dockerfile -t sennit:0.1.0 .
# It builds for amd64 or arm64. docs/install.md has the manual.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /sennit
# The compilers get a layer of their own, which outlives changes to the source.
COPY scripts/common.sh scripts/
RUN bash -c 'source scripts/common.sh && install_packages "${BUILD_PACKAGES[@]}" dpkg-dev'
COPY . .
RUN scripts/package && dpkg-deb --field build/sennit_*.deb Depends >build/depends

FROM ${BASE}
# Debian packages of an OpenCL driver, such as intel-opencl-icd or mesa-opencl-icd.
ARG OPENCL_DRIVERS=""
COPY --from=build /sennit/build/depends /usr/share/sennit/depends
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get satisfy -qq --yes --no-install-recommends \
      "$(cat /usr/share/sennit/depends)" ${OPENCL_DRIVERS} \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 65532 sennit \
 && useradd --uid 65532 --gid 65532 --no-log-init --home-dir /var/cache/sennit sennit \
 && install -d -o 65532 -g 65532 /models \
 && install -d -o 65532 -g 65532 -m 1777 /var/cache/sennit \
 && mkdir -p /etc/OpenCL/vendors \
 && echo libnvidia-opencl.so.1 >/etc/OpenCL/vendors/nvidia.icd
COPY --from=build /sennit/build/package/usr/bin /usr/bin
COPY --from=build /sennit/build/package/usr/share /usr/share
COPY --from=build --chown=65532:65532 /sennit/build/package/usr/share/sennit/models /models

# NVIDIA's container toolkit mounts the library that nvidia.icd names, if it is asked for `compute`.
ENV SENNIT_HOST=0.0.0.0 \
    SENNIT_MODEL_REPOSITORY=/models \
    SENNIT_CACHE_DIR=/var/cache/sennit \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 65532:65532
# All that it writes, apart from uploads, so that the root may be read-only.
VOLUME ["/var/cache/sennit", "/tmp"]
EXPOSE 8000 8001 8002
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m \
  CMD sennit health --metrics-port "${SENNIT_METRICS_PORT:-8002}"
# There is no entry point, so that `docker run IMAGE tritonserver ...` works as with Triton's image.
CMD ["sennit", "serve"]
