FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/aftertaste && /opt/aftertaste/bin/pip install --no-cache-dir --constraint constraints.txt '.[dask]'

FROM python:3.15-slim
RUN useradd --system --uid 10001 --create-home --home-dir /var/lib/aftertaste aftertaste
COPY --from=build /opt/aftertaste /opt/aftertaste
# The user cannot write beside the code, so compiled kernels are kept in its home.
ENV PATH=/opt/aftertaste/bin:$PATH NUMBA_CACHE_DIR=/var/lib/aftertaste/kernels PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/aftertaste
EXPOSE 8000
ENTRYPOINT ["aftertaste"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
