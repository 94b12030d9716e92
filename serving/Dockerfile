# The gateway. Build it from the top of the repository.
FROM python:3.11-slim
WORKDIR /src
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY tfnmt tfnmt
RUN pip install --no-cache-dir --constraint requirements.lock ".[grpc,serve]"
USER nobody
EXPOSE 5000
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:5000/ready')"]
ENTRYPOINT ["tfnmt", "serve"]
CMD ["/models", "--host", "0.0.0.0"]
