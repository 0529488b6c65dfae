package podspec

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// Input is everything that goes into one pod.
type Input struct {
	Spec *v1alpha1.ServerSpec
	// Run comes from RunSpec for the same Spec, with its host ports filled in.
	Run *agentpb.RunSpec
	// ID is -1 for a server that has none.
	ID       int
	Revision string
	Owner    metav1.OwnerReference
	// Node is where Berth will bind the pod. Its spec does not name that node, since a node autoscaler must see that it could
	// run elsewhere. If Node is empty, the pod is unpinned and its ports are provisional.
	Node string
	// Exclude names the nodes that an unpinned pod must avoid.
	Exclude []string
	// Address is the address that Node advertises.
	Address string
	Relay   Relay
}

// Pod builds the pod of a run.
func Pod(in Input) *corev1.Pod {
	template := in.Spec.GameServerTemplate.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       in.Run.GetNamespace(),
			Name:            in.Run.GetName(),
			Labels:          template.Metadata.Labels,
			Annotations:     template.Metadata.Annotations,
			OwnerReferences: []metav1.OwnerReference{*in.Owner.DeepCopy()},
		},
		Spec: template.Spec,
	}
	for key, value := range template.PodMetadata.Labels {
		if value == v1alpha1.OwnName {
			value = in.Run.GetName()
		}
		metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value)
	}
	for key, value := range template.PodMetadata.Annotations {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
	}
	if pod.Spec.Subdomain != "" && pod.Spec.Hostname == "" { // without which the pod has no name in DNS
		pod.Spec.Hostname = strings.TrimRight(strings.ReplaceAll(pod.Name[:min(len(pod.Name), validation.DNS1123LabelMaxLength)], ".", "-"), "-")
	}
	if in.Run.GetSet() != "" {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.LabelSet, in.Run.GetSet())
	}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.LabelRun, in.Run.GetRun())
	metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.LabelRevision, in.Revision)
	// Only invalid UTF-8 could fail, and these strings were decoded from JSON.
	runSpec, _ := protojson.Marshal(in.Run)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationRunSpec, string(runSpec))

	if in.Node != "" {
		pod.Spec.SchedulerName = v1alpha1.SchedulerName
	} else {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationProvisional, "true")
		excludeNodes(&pod.Spec, in.Exclude)
		if pod.Spec.SchedulerName == v1alpha1.SchedulerName { // as in a template that was copied from a pod
			pod.Spec.SchedulerName = ""
		}
	}
	applyDefaults(&pod.Spec)
	addPorts(&pod.Spec, in.Spec, in.Run)
	addEnv(&pod.Spec, environment(in))
	for _, claim := range template.VolumeClaimTemplates {
		name := claim.Metadata.Name
		pod.Spec.Volumes = append(
			slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }),
			corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName(name, in.Run.GetSet(), in.ID)},
			}})
	}
	if in.Run.GetSdk() {
		addRelay(&pod.Spec, in.Relay, in.Run)
	}
	if in.Run.GetStatusFile() {
		addStatusFile(&pod.Spec, in.Run.GetRun())
	}
	return pod
}

// runVolume is one of the folders that the agent keeps for a run.
func runVolume(name, folder, run string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{
		Driver: agentpb.VolumeDriver, ReadOnly: new(true), VolumeAttributes: map[string]string{agentpb.VolumeFolder: folder, agentpb.VolumeRun: run},
	}}}
}

func applyDefaults(pod *corev1.PodSpec) {
	pod.RestartPolicy = cmp.Or(pod.RestartPolicy, corev1.RestartPolicyNever)
	if pod.AutomountServiceAccountToken == nil && pod.ServiceAccountName == "" && pod.DeprecatedServiceAccount == "" {
		pod.AutomountServiceAccountToken = new(false)
	}
	if pod.EnableServiceLinks == nil {
		pod.EnableServiceLinks = new(false)
	}
	// Left alone, the API server would add these with a limit, and a dead kubelet would end the match.
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		own := slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == key || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		})
		if !own {
			pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute})
		}
	}
}

func environment(in Input) []corev1.EnvVar {
	var env []corev1.EnvVar
	if in.ID >= 0 {
		env = append(env, corev1.EnvVar{Name: v1alpha1.EnvID, Value: strconv.Itoa(in.ID)})
	}
	env = append(env, corev1.EnvVar{Name: v1alpha1.EnvName, Value: in.Run.GetName()})
	if in.Address != "" { // agents tell it from a template's by its place between the name and the ports
		env = append(env, corev1.EnvVar{Name: v1alpha1.EnvAddress, Value: strings.ReplaceAll(in.Address, "$", "$$")})
	}
	for _, p := range in.Run.GetPorts() {
		for _, named := range portNames(p) {
			name := v1alpha1.EnvPortPrefix + strings.ToUpper(strings.ReplaceAll(named.Name, "-", "_"))
			env = append(env, corev1.EnvVar{Name: name, Value: strconv.Itoa(int(named.Port))})
		}
	}
	if in.Run.GetSdk() {
		grpc, http := relayPorts(in.Run)
		env = append(env,
			corev1.EnvVar{Name: "AGONES_SDK_GRPC_PORT", Value: strconv.Itoa(int(grpc))},
			corev1.EnvVar{Name: "AGONES_SDK_HTTP_PORT", Value: strconv.Itoa(int(http))})
	}
	if in.Run.GetStatusFile() {
		env = append(env, corev1.EnvVar{Name: v1alpha1.EnvStatusFile, Value: statusPath})
	}
	return env
}

// addEnv puts env first, because $(NAME) sees only earlier variables. It replaces a template's variable of the same name.
func addEnv(pod *corev1.PodSpec, env []corev1.EnvVar) {
	ours := make(map[string]bool, len(env))
	for _, v := range env {
		ours[v.Name] = true
	}
	for _, c := range containers(pod) {
		c.Env = slices.Concat(env, slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return ours[v.Name] }))
	}
}

// Claims returns the volume claims of one id. They have no owner: that depends on the set's retention policy.
func Claims(spec *v1alpha1.ServerSpec, set types.NamespacedName, id int) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim
	for i := range spec.GameServerTemplate.VolumeClaimTemplates {
		template := spec.GameServerTemplate.VolumeClaimTemplates[i].DeepCopy()
		claim := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{
				Namespace:   set.Namespace,
				Name:        claimName(template.Metadata.Name, set.Name, id),
				Labels:      template.Metadata.Labels,
				Annotations: template.Metadata.Annotations,
			},
			Spec: template.Spec,
		}
		metav1.SetMetaDataLabel(&claim.ObjectMeta, v1alpha1.LabelSet, set.Name)
		claims = append(claims, claim)
	}
	return claims
}

func claimName(template, set string, id int) string {
	return template + "-" + set + "-" + strconv.Itoa(id)
}
