package convert

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/api/v1alpha1"
)

const maxPorts = 16

var reservedID = regexp.MustCompile(`^ *(\d{1,6}) *(?:- *(\d{1,6}) *)?$`)

// checker applies the rules of the CRD, so that a set which it would refuse is refused here, with the file's name.
type checker struct{ *set }

func (c checker) need(ok bool, path, format string, args ...any) {
	if !ok {
		c.from.remark(failure, "Berth would refuse the %s: %s %s", c.noun(), path, fmt.Sprintf(format, args...))
	}
}

func (c checker) within(path string, n, low, high int64) {
	c.need(n >= low && n <= high, path, "is %d, and must be from %d to %d", n, low, high)
}

func (c checker) atMost(path string, n, limit int) {
	c.need(n <= limit, path, "has %d entries, and the limit is %d", n, limit)
}

func oneOf[T ~string](c checker, path string, value T, allowed ...T) {
	c.need(value == "" || slices.Contains(allowed, value), path, "is %.80q, and must be one of %q", value, allowed)
}

func check(s *set) {
	c, spec := checker{s}, &s.Spec
	if s.Kind == kindServer {
		c.need(len(apivalidation.NameIsDNSSubdomain(cmp.Or(s.Name, s.GenerateName), s.Name == "")) == 0, "metadata.name", "must be lower-case letters, digits, and inner hyphens and dots")
	} else {
		c.need(len(s.Name) <= 52 && len(validation.IsDNS1123Label(s.Name)) == 0, "metadata.name", "must be 1 to 52 lower-case letters, digits and inner hyphens")
	}
	if spec.Replicas != nil {
		c.within("replicas", int64(*spec.Replicas), 0, v1alpha1.MaxReplicas)
	}
	oneOf(c, "scheduling", spec.Scheduling, v1alpha1.Packed, v1alpha1.Distributed)
	c.within("health.periodSeconds", int64(spec.Health.PeriodSeconds), 0, 86400)
	c.within("health.initialDelaySeconds", int64(spec.Health.InitialDelaySeconds), 0, 86400)
	c.within("health.failureThreshold", int64(spec.Health.FailureThreshold), 0, 1000)
	c.template()
	c.ports()
	c.counts()
	c.strategies()
	c.qualities()
}

func (c checker) template() {
	template := &c.Spec.GameServerTemplate
	c.need(len(template.Spec.Containers) > 0, "the pod template", "has no containers")
	c.atMost("containers", len(template.Spec.Containers), 32)
	c.atMost("initContainers", len(template.Spec.InitContainers), 32)
	for _, container := range template.Spec.Containers {
		c.need(container.Name != "" && container.Image != "", fmt.Sprintf("container %q", container.Name), "needs a name and an image")
	}
	c.need(c.Spec.Container == "" || hasContainer(template.Spec.Containers, c.Spec.Container), "container", "names %q, which the template lacks", c.Spec.Container)
	oneOf(c, "restartPolicy", template.Spec.RestartPolicy, corev1.RestartPolicyNever, corev1.RestartPolicyOnFailure, corev1.RestartPolicyAlways)
	c.atMost("volumeClaimTemplates", len(template.VolumeClaimTemplates), 8)
	for _, claim := range template.VolumeClaimTemplates {
		c.need(len(validation.IsDNS1123Label(claim.Metadata.Name)) == 0, "volumeClaimTemplates", "has the name %q, which is not a DNS label", claim.Metadata.Name)
	}
}

func (c checker) ports() {
	pod := &c.Spec.GameServerTemplate.Spec
	running := slices.Concat(pod.Containers, slices.DeleteFunc(slices.Clone(pod.InitContainers), func(init corev1.Container) bool {
		return init.RestartPolicy == nil || *init.RestartPolicy != corev1.ContainerRestartPolicyAlways
	}))
	c.atMost("ports", len(c.Spec.Ports), maxPorts)
	for _, p := range c.Spec.Ports {
		at, low := "ports["+p.Name+"].", int64(0)
		oneOf(c, at+"portPolicy", p.PortPolicy, v1alpha1.Dynamic, v1alpha1.Passthrough, v1alpha1.Static, v1alpha1.NoHostPort)
		oneOf(c, at+"protocol", p.Protocol, v1alpha1.UDP, v1alpha1.TCP, v1alpha1.TCPUDP)
		c.need(p.Container == "" || hasContainer(running, p.Container), at+"container", "names %q, which the template lacks", p.Container)
		switch cmp.Or(p.PortPolicy, v1alpha1.Dynamic) {
		case v1alpha1.Static:
			c.within(at+"hostPort", int64(p.HostPort), 1, 65535)
			c.need(!pod.HostNetwork || p.HostPort == p.ContainerPort, at+"hostPort", "must equal containerPort with hostNetwork")
			low = 1
		case v1alpha1.Dynamic:
			low = 1
		}
		c.within(at+"containerPort", int64(p.ContainerPort), low, 65535)
	}
}

func (c checker) counts() {
	c.atMost("counters", len(c.Spec.Counters), 32)
	c.atMost("lists", len(c.Spec.Lists), 8)
	for _, name := range slices.Sorted(maps.Keys(c.Spec.Counters)) {
		c.within("counters."+name+".count", c.Spec.Counters[name].Count, 0, c.Spec.Counters[name].Capacity)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Spec.Lists)) {
		list := c.Spec.Lists[name]
		c.within("lists."+name+".capacity", list.Capacity, int64(len(list.Values)), v1alpha1.MaxListCapacity)
		seen := map[string]bool{}
		for _, value := range list.Values {
			c.need(!seen[value] && utf8.RuneCountInString(value) <= 128, "lists."+name+".values", "has %.40q twice, or longer than 128 characters", value)
			seen[value] = true
		}
	}
}

func (c checker) strategies() {
	spec := &c.Spec
	c.atMost("reserveGameServerIds", len(spec.ReserveGameServerIDs), v1alpha1.MaxReservedEntries)
	for _, id := range spec.ReserveGameServerIDs {
		m := reservedID.FindStringSubmatch(id.String())
		c.need(m != nil && (m[2] == "" || fmt.Sprintf("%06s", m[1]) <= fmt.Sprintf("%06s", m[2])),
			"reserveGameServerIds", "has %.40q, which is neither an id from 0 to %d nor a range low-high", id.String(), v1alpha1.MaxID)
	}
	oneOf(c, "scaleDownStrategyType", spec.ScaleStrategy.ScaleDownStrategyType, v1alpha1.General, v1alpha1.ReserveIDs)
	c.need(isCount(spec.ScaleStrategy.MaxUnavailable, 1, 100), "scaleStrategy.maxUnavailable", "must be a number or percentage of at least 1")
	oneOf(c, "whenDeleted", spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, v1alpha1.Retain, v1alpha1.Delete)
	oneOf(c, "whenScaled", spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, v1alpha1.Retain, v1alpha1.Delete)
	oneOf(c, "updateStrategy.type", spec.UpdateStrategy.Type, v1alpha1.RollingUpdateStrategy, v1alpha1.OnDeleteStrategy)
	if r := spec.UpdateStrategy.RollingUpdate; r != nil {
		c.need(isCount(r.MaxUnavailable, 0, 100), "rollingUpdate.maxUnavailable", "must be a number or a percentage up to 100%%")
		c.need(r.MaxSurge == nil || isCount(r.MaxSurge, 0, 100) && r.MaxSurge.IntVal <= v1alpha1.MaxReplicas,
			"rollingUpdate.maxSurge", "must be a number up to %d, or a percentage up to 100%%", v1alpha1.MaxReplicas)
		c.need(r.Partition >= 0, "rollingUpdate.partition", "must not be negative")
		c.within("rollingUpdate.minReadySeconds", int64(r.MinReadySeconds), 0, 300)
		oneOf(c, "podUpdatePolicy", r.PodUpdatePolicy, v1alpha1.ReCreate, v1alpha1.InPlaceIfPossible, v1alpha1.InPlaceOnly)
	}
}

func (c checker) qualities() {
	pod := &c.Spec.GameServerTemplate.Spec
	c.atMost("serviceQualities", len(c.Spec.ServiceQualities), 8)
	seen := map[string]bool{"": true}
	for _, q := range c.Spec.ServiceQualities {
		at := "serviceQualities[" + q.Name + "]"
		c.need(!seen[q.Name] && len(validation.IsValidLabelValue(q.Name)) == 0, at, "needs a name of its own that could be a label's value")
		seen[q.Name] = true
		probes := slices.DeleteFunc([]bool{q.Exec != nil, q.HTTPGet != nil, q.TCPSocket != nil, q.GRPC != nil}, func(set bool) bool { return !set })
		c.need(len(probes) == 1, at, "needs exactly one of exec, httpGet, tcpSocket and grpc")
		c.need(q.ContainerName == "" || hasContainer(slices.Concat(pod.Containers, pod.InitContainers), q.ContainerName), at, "names the container %q, which the template lacks", q.ContainerName)
		c.atMost(at+".serviceQualityAction", len(q.Actions), 16)
	}
}

func hasContainer(containers []corev1.Container, name string) bool {
	return slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Name == name })
}

// isCount accepts nothing at all, a number from low up, or a percentage from low to maxPercent.
func isCount(v *intstr.IntOrString, low, maxPercent int) bool {
	if v == nil || v.Type == intstr.Int {
		return v == nil || v.IntValue() >= low
	}
	n, _ := strconv.Atoi(strings.TrimSuffix(v.StrVal, "%"))
	return v.StrVal == strconv.Itoa(n)+"%" && n >= low && n <= maxPercent
}
