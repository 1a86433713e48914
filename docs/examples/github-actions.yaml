# Removes a pull request's preview environment when the pull request closes.
# It needs the variable TEARDOWN_GIT_URL, and a kubeconfig in the secret KUBECONFIG_YAML.
name: Remove preview

on:
  pull_request:
    types: [closed]

permissions: {}

jobs:
  remove:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    env:
      PREVIEW: preview-${{ github.event.number }}
      KUBECONFIG: ${{ github.workspace }}/kubeconfig
    steps:
      - name: Install
        env:
          TEARDOWN_GIT_URL: ${{ vars.TEARDOWN_GIT_URL }}
        run: pipx install "git+${TEARDOWN_GIT_URL:?}"

      - name: Connect
        env:
          KUBECONFIG_YAML: ${{ secrets.KUBECONFIG_YAML }}
        run: umask 077 && printf '%s\n' "$KUBECONFIG_YAML" > "$KUBECONFIG"

      # With exec, cancelling the job signals teardown rather than the shell.
      - name: Remove
        run: exec teardown apply "ns/$PREVIEW" --allow volume-data --yes --timeout 15m --junit teardown.xml

      - name: Explain
        if: failure()
        run: teardown why "ns/$PREVIEW"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: teardown-report
          path: teardown.xml
