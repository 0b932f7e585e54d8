# From the repository's root: docker build -f deploy/Dockerfile -t paidonce .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
ENV UV_PROJECT_ENVIRONMENT=/opt/paidonce
# The dependencies first, so that a change of ours does not fetch them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-cache --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --no-cache --no-editable

FROM python:3.11-slim
RUN useradd --system --uid 900 --home-dir /nonexistent paidonce
COPY --from=build /opt/paidonce /opt/paidonce
ENV PATH=/opt/paidonce/bin:$PATH
USER 900
EXPOSE 8000
ENTRYPOINT ["paidonce"]
CMD ["web", "--host", "0.0.0.0"]
