{{- include "berth.validate" . -}}
