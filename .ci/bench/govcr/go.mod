module govcr

go 1.26.0

require (
	go.yaml.in/yaml/v4 v4.0.0-rc.3 // indirect
	gopkg.in/dnaeon/go-vcr.v4 v4.0.6
)
