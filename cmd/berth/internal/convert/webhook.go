package convert

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/api/v1alpha1"
)

// takeWebhook reads a Webhook policy.
func takeWebhook(policy *node) *v1alpha1.Webhook {
	policy.at("type").use()
	w, from := &v1alpha1.Webhook{}, policy.at("webhook")
	address, service, bundle := from.at("url"), from.at("service"), from.at("caBundle")
	w.URL = address.text()
	service.into(&w.Service)
	switch s := w.Service; {
	case (w.URL == "") == (s == nil):
		policy.remark(failure, "a webhook needs exactly one of url and service")
	case s != nil:
		s.Namespace = cmp.Or(s.Namespace, "default") // Berth's default is the set's
		if len(validation.IsDNS1123Label(s.Name))+len(validation.IsDNS1123Label(s.Namespace)) > 0 || s.Port < 0 || s.Port > 65535 || len(s.Path) > 1024 {
			service.remark(failure, "its name and namespace must be DNS labels, its port from 1 to 65535, and its path at most 1024 characters")
		}
	default:
		u, err := url.ParseRequestURI(w.URL)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || len(w.URL) > 2048 {
			address.fail("must start with http:// or https://, have a host, and be at most 2048 characters")
			break
		}
		w.URL = u.Scheme + w.URL[len(u.Scheme):] // in lower case
	}

	text := bundle.text()
	if text != "" && strings.HasPrefix(w.URL, "http:") {
		bundle.remark(info, "left out, since it has no effect on an http url")
	} else if text != "" {
		var err error
		if w.CABundle, err = base64.StdEncoding.DecodeString(text); err != nil || len(text) > 65536 || !x509.NewCertPool().AppendCertsFromPEM(w.CABundle) {
			bundle.fail("must be PEM certificates, in at most 65536 characters of base64")
		}
	}
	return w
}
