# From the project's root:
#   docker build -f deploy/Dockerfile -t runnel .
#   docker build -f deploy/Dockerfile -t runnel:debug --build-arg VARIANT=debug-nonroot .
ARG VARIANT=nonroot

FROM debian:12 AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
COPY . /runnel
WORKDIR /runnel
RUN make && deploy/image-files build/runnel-serve /image

FROM gcr.io/distroless/static-debian12:${VARIANT}
COPY --from=build /image/ /
ENV MODEL_BASE_PATH=/models MODEL_NAME=model
EXPOSE 8500 8501
ENTRYPOINT ["/usr/bin/runnel-serve", "--host=0.0.0.0", "--port=8500", "--rest_api_port=8501"]
