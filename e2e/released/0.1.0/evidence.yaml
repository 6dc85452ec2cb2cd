apiVersion: v1
data:
  evidence.json: '{"usage":{"version":1,"coverage":{"events":{"first":"2026-12-25T12:35:27.825350Z","last":"2026-12-25T12:35:27.825399Z"},"detailedReviews":{"first":"2026-12-25T12:35:27.825350Z","last":"2026-12-25T12:35:27.825350Z"}},"subjects":[{"subject":{"kind":"User","name":"builder"},"groups":["system:authenticated"],"calls":[{"route":"apiServer","subresource":"proxy","endpoint":"metrics","allowed":{"first":"2026-12-25T12:35:27.825399Z","last":"2026-12-25T12:35:27.825399Z"}}]},{"subject":{"kind":"ServiceAccount","namespace":"default","name":"observing"},"groups":["system:authenticated"],"calls":[{"route":"direct","subresource":"stats","allowed":{"first":"2026-12-25T12:35:27.825350Z","last":"2026-12-25T12:35:27.825350Z"}}]}]},"heard":[{"first":"2026-12-25T12:35:27.825350Z","last":"2026-12-25T12:35:27.825399Z"}],"reviewed":[{"first":"2026-12-25T12:35:27.825350Z","last":"2026-12-25T12:35:27.825350Z"}]}'
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T12:35:27Z"
  name: kubelet-access-evidence
  namespace: kubelet-access
  resourceVersion: "400"
  uid: f0f52faa-5cc7-4beb-a77f-6c7d3409540c
