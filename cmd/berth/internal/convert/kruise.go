package convert

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/v1alpha1"
)

const hostPortPlugin = "Kubernetes-HostPort"

// fromKruiseSet writes out OpenKruiseGame's defaults where Berth's differ.
func fromKruiseSet(o *object) *set {
	s, spec := newSet(o), o.at("spec")
	s.takeOwnMetadata()
	s.Spec.Scheduling = v1alpha1.Distributed
	spec.at("replicas").into(&s.Spec.Replicas)
	spec.at("reserveGameServerIds").into(&s.Spec.ReserveGameServerIDs)
	spec.at("scaleStrategy").into(&s.Spec.ScaleStrategy)
	spec.at("persistentVolumeClaimRetentionPolicy").into(&s.Spec.PersistentVolumeClaimRetentionPolicy)
	spec.at("serviceName").drop("Berth gives pods no DNS names")
	spec.at("lifecycle").drop("Berth has no lifecycle hooks: a server with opsState Allocated is neither updated nor removed")

	update := spec.at("updateStrategy")
	if !update.at("rollingUpdate").absent() && update.at("type").peek() == string(v1alpha1.OnDeleteStrategy) {
		update.at("type").drop("OpenKruiseGame ignores it beside a rollingUpdate block")
	}
	update.into(&s.Spec.UpdateStrategy)

	template := spec.at("gameServerTemplate")
	template.at("reclaimPolicy").useIf("Delete")
	template.at("reclaimPolicy").drop("a GameServer always lasts as long as its id, as with Delete")
	s.takeMetadata(template.at("metadata"))
	s.takePodSpec(template.at("spec"))
	pod := &s.Spec.GameServerTemplate.Spec
	pod.RestartPolicy = cmp.Or(pod.RestartPolicy, corev1.RestartPolicyAlways)
	for _, claim := range template.at("volumeClaimTemplates").items() {
		claim.at("status").drop("a cluster wrote it")
		claim.at("apiVersion").useIf("v1")
		claim.at("kind").useIf("PersistentVolumeClaim")
	}
	template.at("volumeClaimTemplates").into(&s.Spec.GameServerTemplate.VolumeClaimTemplates)

	for _, quality := range spec.at("serviceQualities").items() {
		s.takeQuality(quality)
	}
	s.takeNetwork(spec.at("network"))
	return s
}

func (s *set) takeQuality(n *node) {
	for _, action := range n.at("serviceQualityAction").items() {
		action.walk(func(value *node) {
			if value.key != "result" && strings.Contains(value.peek(), "{{") {
				value.drop("Berth has no templates in actions: write one action for each result")
			}
		})
		if ops := action.at("opsState"); !slices.Contains([]v1alpha1.OpsState{
			"", v1alpha1.OpsNone, v1alpha1.OpsAllocated, v1alpha1.OpsMaintaining, v1alpha1.OpsWaitToBeDeleted, v1alpha1.OpsKill,
		}, v1alpha1.OpsState(ops.peek())) {
			ops.drop("Berth has no custom opsStates: use a label")
		}
	}
	var q v1alpha1.ServiceQuality
	n.into(&q)
	q.InitialDelaySeconds, q.PeriodSeconds, q.TimeoutSeconds = cmp.Or(q.InitialDelaySeconds, 10), cmp.Or(q.PeriodSeconds, 3), cmp.Or(q.TimeoutSeconds, 5)
	s.Spec.ServiceQualities = append(s.Spec.ServiceQualities, q)
}

func (s *set) takeNetwork(network *node) {
	if kind := network.at("networkType").peek(); kind != hostPortPlugin {
		network.drop("only %s converts, not %q, so the set has no ports: add spec.ports", hostPortPlugin, kind)
		return
	}
	network.at("networkType").use()
	for _, conf := range network.at("networkConf").items() {
		if conf.at("name").peek() != "ContainerPorts" {
			conf.drop("%s reads only ContainerPorts", hostPortPlugin)
			continue
		}
		conf.at("name").use()
		s.takeContainerPorts(conf.at("value"))
	}
}

// takeContainerPorts reads "<container>:<port>[/<protocol>],...".
func (s *set) takeContainerPorts(value *node) {
	container, list, _ := strings.Cut(value.text(), ":")
	if container = strings.TrimSpace(container); !hasContainer(s.Spec.GameServerTemplate.Spec.Containers, container) {
		value.remark(warning, "not carried over: it must begin with a container's name and a colon, and there is no container %q", container)
		return
	}
	for entry := range strings.SplitSeq(list, ",") {
		number, protocol, _ := strings.Cut(strings.TrimSpace(entry), "/")
		port := v1alpha1.Port{Container: container, Protocol: cmp.Or(v1alpha1.Protocol(strings.ToUpper(protocol)), v1alpha1.TCP)}
		if number == "SameAsHost" {
			port.PortPolicy, number = v1alpha1.Passthrough, "host"
		} else if n, err := strconv.ParseUint(number, 10, 16); err == nil && n > 0 {
			port.ContainerPort = int32(n)
		} else {
			value.remark(warning, "not carried over: %q is neither a port nor SameAsHost", entry)
			continue
		}
		want := container + "-" + number
		if port.Name = s.portName(want); port.Name != want {
			value.remark(warning, "port %q is named %q", entry, port.Name)
		}
		s.Spec.Ports = append(s.Spec.Ports, port)
	}
}
