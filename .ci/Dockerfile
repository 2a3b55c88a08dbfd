# A machine for .ci/run. It is Debian's, because the tests fetch NVML and HIP from Debian's mirror.

FROM rust:1.95-slim-bookworm AS rust
FROM mambaorg/micromamba:2.9.0 AS micromamba

FROM python:3.11-bookworm
ENV RUSTUP_HOME=/usr/local/rustup CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:$PATH
COPY --from=rust /usr/local/rustup /usr/local/rustup
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba

COPY . /cuload
WORKDIR /cuload
CMD [".ci/run"]
