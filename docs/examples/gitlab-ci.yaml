# Plans the removal of an application, and applies that plan once someone has approved it.
# It needs the variable TEARDOWN_GIT_URL, and a variable KUBECONFIG of type File.
stages: [plan, remove]

variables:
  APP: shop
  APP_NAMESPACE: staging

default:
  image: python:3.13
  before_script:
    - pip install "git+${TEARDOWN_GIT_URL:?}"

plan:
  stage: plan
  script:
    - teardown plan -l "app.kubernetes.io/part-of=$APP" -n "$APP_NAMESPACE" --out teardown.plan
  artifacts:
    paths: [teardown.plan]

remove:
  stage: remove
  needs: [plan]
  when: manual
  allow_failure: false
  timeout: 20m
  script:
    - teardown apply teardown.plan --yes --timeout 15m --junit teardown.xml -o json > events.jsonl
  artifacts:
    when: always
    paths: [events.jsonl]
    reports:
      junit: teardown.xml
