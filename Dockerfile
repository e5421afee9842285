FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
      -ldflags "-s -w -X github.com/kanon/kanon/internal/base/buildinfo.version=$VERSION" \
      -o /out/kanon ./cmd/kanon \
 && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/kanon /usr/local/bin/kanon
COPY --from=build --chown=65532:65532 /out/data /data
COPY LICENSE /
USER 65532:65532
WORKDIR /data
VOLUME /data
EXPOSE 8081 9092
# This outlasts a command line such as "serve --demo", and yields to any listener that is named.
ENV KANON_DEFAULT_HOST=0.0.0.0
ENTRYPOINT ["/usr/local/bin/kanon"]
CMD ["serve"]
