# From the top of the repository: docker build -f integration/demogame/Dockerfile .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod ./
COPY integration/demogame ./demogame
RUN CGO_ENABLED=0 go build -ldflags "-s -w" -o /out/ ./demogame

FROM scratch
COPY --from=build /out/ /
USER 65532:65532
ENTRYPOINT ["/demogame"]
