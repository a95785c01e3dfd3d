ARG BASE_IMAGE=python:3.15-slim
FROM ${BASE_IMAGE}

ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1

# PyTorch's own CPU builds, which are several gigabytes smaller than the default ones.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN python -c "import torch, torchvision" 2>/dev/null || pip install --index-url "${TORCH_INDEX}" torch torchvision

# The dependencies have a layer of their own, so that a change of code rebuilds in seconds.
COPY pyproject.toml /source/
RUN python -c "import tomllib; print(*tomllib.load(open('/source/pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    | pip install --requirement /dev/stdin
COPY . /source
RUN pip install --no-deps /source \
    && echo "peermix:x:10001:10001::/home/peermix:/bin/sh" >> /etc/passwd \
    && echo "peermix:x:10001:" >> /etc/group \
    && install -d -o 10001 -g 10001 /home/peermix /state /join /data

USER 10001:10001
ENV HOME=/home/peermix PEERMIX_STATE=/state
WORKDIR /home/peermix
# Proves the installation, and leaves the compiled loops in the image so that no run waits for them.
RUN peermix run quickstart --simulate --set rounds=3 --set evaluate_every=3 --out /tmp/first \
        --set 'amendments=[{round: 2, aggregator: guarded}, {round: 3, aggregator: median}]' \
    && peermix run quickstart --simulate --set rounds=2 --set task=quadratic --out /tmp/second \
    && rm -r /tmp/first /tmp/second

EXPOSE 7070 8000
HEALTHCHECK --interval=30s --timeout=30s --start-period=300s CMD ["peermix", "health", "127.0.0.1:7070"]
ENTRYPOINT ["peermix"]
CMD ["--help"]
